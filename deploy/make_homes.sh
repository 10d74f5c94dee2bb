#!/bin/sh
# Usage: make_homes.sh DAGSTER_YAML FOLDER
# Makes two values for DAGSTER_HOME, both with storage in PostgreSQL: FOLDER/local starts runs
# beside the code server, and FOLDER/celery hands them to workers.
set -eu
here=$(dirname "$0")
mkdir -p "$2/local" "$2/celery"
cat "$1" "$here/storage.yaml" > "$2/local/dagster.yaml"
cat "$1" "$here/storage.yaml" "$here/celery.yaml" > "$2/celery/dagster.yaml"
