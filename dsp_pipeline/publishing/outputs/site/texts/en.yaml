# The names that the setting `language` accepts besides the code.
language_names: [english]
title: Land registry
# The mark between thousands, and then the one before decimals.
separators: ",."
date: "{day} {month} {year}"
months: [January, February, March, April, May, June, July, August, September, October, November, December]
skip: Skip to the content
breadcrumbs: Where you are
home: Whole country
search: Find a state or municipality
search_hint: Name or code
search_none: Nothing has that name or code.
state: State
municipality: Municipality
states: States
municipalities: Municipalities
no_state: No state
code: Code
look_up: Look up any property on the map.
lead: Download the data of your municipality, your state or the whole country.
as_of: Data as of
data_of: Data last changed on
properties: Properties
colour_by: Colour the map by
map_of: Map of
no_value: No data
no_properties: There is no data on the properties of this municipality.
boxes: The rectangles on the map are not borders. They only show where the data lies.
coverage: There is data for {count} of {of} municipalities, so the figures do not cover the whole territory.
strays: There is no data on this municipality as a whole. The figures count only a few stray properties.
left_out:
  - "The figures leave out {count} property ({reason}), which the maps and downloads still have."
  - "The figures leave out {count} properties ({reason}), which the maps and downloads still have."
# The values of the setting `statistics-filter-label` that are translated.
left_out_as:
  cancelled: cancelled
  unnamed: by a rule of the publisher
registered_on: Created
imported_at: When the row was first imported, which is not a date of the registry
reimported_at: When an import last changed the row, which is not a date of the registry
placeholder_date: A placeholder, as the registry gives no creation date
needs_scripts: The map of the properties needs JavaScript. The downloads below do not.
figures: All figures
figures_note: Properties may overlap. Registered land counts each piece of ground once, and the sum of areas counts it for every property that claims it.
downloads: Downloads
downloads_of_country: Each theme is one GeoParquet dataset, with a file for each state. A state's or a municipality's page has the other formats.
read_country: "With a copy of the folder, one line reads the whole country:"
being_rebuilt: This is being published anew. Please come back later.
no_downloads: There is nothing to download here.
rows: Rows
row: [row, rows]
size: Size
file: File
published: Published
checksum: SHA-256
columns: Columns
column_name: Name
column_type: Type
column_meaning: Meaning
as_in_registry: As in the registry
changes: Recent changes
no_changes: No recent changes are on record.
day: Day
theme: Theme
added: Added
edited: Changed
removed: Removed
for_programs: For programs
publisher: Published by
licence: Licence
no_licence: The publisher has not stated a licence.
contact: Contact
link:
  catalog: STAC catalogue
  manifest: List of all files (JSON)
  change_files: Change files (JSON)
  screening_guide: Overlaps with other land (guide to the files)
  screening: Overlaps with other land, by property (CSV)
  statistics_1: Statistics by region (CSV)
  statistics_2: Statistics by state (CSV)
  statistics_3: Statistics by municipality (CSV)
format:
  csv: CSV
  gpkg: GeoPackage
  shp: Shapefile
  zip: Shapefile
  geojson: GeoJSON
  parquet: GeoParquet
  dataset: GeoParquet (part of the national dataset)
figure:
  net_area: Registered land
  registered_share: Share of the territory registered
  overlapping_share: Share of properties that overlap
  summed_area: Sum of the properties' areas
  territory_area: Area of the territory
  inside_area: Registered land inside the border
  theme_area: "{theme}: area"
  theme_rows: "{theme}: features"
  theme_rows_in_files: "{theme}: features in the downloads"
  overlapping_properties: Properties that overlap
  identical_outlines: Properties with the same outline as another
  invalid_outlines: Properties with an invalid outline
  mostly_outside: Properties mostly outside their municipality
  declared_area_differs: Properties whose declared area differs
column:
  id: Identifier
  geom: Geometry
  label: Label
  area: Declared area
  created_at: Created
  updated_at: Last edited
  territory_level_3_id: Code of the municipality
  area_of_interest_id: Identifier of the property
map:
  find: Find a property
  find_hint: All or part of its id
  go: Find
  help: Choose a property on the map, or type its identifier.
  keys: With the keyboard, arrows move the map, plus and minus zoom, and Enter chooses the property in the middle.
  zoom_in: Zoom in
  zoom_out: Zoom out
  whole: Show the whole municipality
  not_found: No property in this municipality has that identifier.
  several: Several properties match. Choose one, or type more.
  also_here: Also at this spot
  failed: The data could not be loaded. Reload the page to try again.
  property: Property
  chosen: Chosen
  overlapping: Overlaps it
  areas: [Measured area, Not covered by properties that rank before it, Shared with other properties, Outside the municipality]
  overlaps: Overlaps
  largest: These are the largest.
  no_overlaps: No overlap with another property is listed.
  of_this: of this property
  elsewhere: in another municipality
screening:
  heading: Overlaps with other land
  notice: An overlap is a fact about two drawings, and no finding of illegality.
  touching: "{title}: properties that overlap"
  meeting: "{title}: properties"
  none: No overlap
  met: "Yes"
  not_met: "No"
  unknown: Not known
  files: >-
    The folder `level-2` has a CSV file for each state, with a row for each property. Areas are in {unit}, and
    shares go from 0 to 1. An overlap of under {least} m² with one feature is left out. An empty cell is not known.
  column: Column
  meaning: Meaning
  of_reference: "{title}: the area and the share of the property that it covers"
  of_rule: "{title}: whether that holds for the property"
stac:
  root: The registry's themes, with the files of each state and municipality.
  collection: "{theme}, by state and by municipality, and for the whole country as one GeoParquet dataset."
  state: "{theme} in {state}: the files of the whole state and of each municipality."
  whole_state: "{state} (whole state)"
guide:
  source: "Source: the files are copied from the registry's own database, and follow its changes."
  start: "Begin at `{name}`. Links are relative. Each asset gives its size, SHA-256, CRS and extent."
  dataset: "To query the whole country with DuckDB, run this from the top of the bucket:"
  partitions: The column `level_2` has the code of the state, and `territory_level_3_id` that of the municipality. Filter on `bbox` to read only part of a file.
  overlaps: Outlines may overlap, so a plain sum of their areas can overstate the ground that they cover.
