#!/bin/sh
# Usage: back_up.sh SETTINGS_FOLDER BACKUPS_FOLDER
# Saves the three databases and the settings in a new folder, and points `latest` at it.
set -eu
umask 077
days_kept=14

# A backup gets its name last, so one that was interrupted is never taken for whole.
draft=$2/unfinished
rm -rf "$draft"
mkdir "$draft"
# Rows flow the other way, so in this order no dump has a row that the next one has yet to get.
for database in dsp_db geo_target source; do
    pg_dump --format=custom --file="$draft/$database.dump" "$database"
done
tar --create --file="$draft/settings.tar" --directory="$1" .
name=$(date --utc +%Y%m%dT%H%M%SZ)
mv --no-target-directory "$draft" "$2/$name"
ln --symbolic --force --no-target-directory "$name" "$2/latest"
sync --file-system "$2"

find "$2" -mindepth 1 -maxdepth 1 -name '2???????T??????Z' -mtime "+$days_kept" -exec rm -r {} +
