# The names that the setting `language` accepts besides the code.
language_names: [english]
language_name: English
title: Land registry
# The mark between thousands, and then the one before decimals.
separators: ",."
date: "{day} {month} {year}"
months: [January, February, March, April, May, June, July, August, September, October, November, December]
skip: Skip to the content
breadcrumbs: Where you are
home: Whole country
to_downloads: Go to the downloads
skip_list: Skip this list
search:
  label: Find a property, a place or a coordinate
  hint: Property, place or lat, lon
  locate: Find the properties where I am
  property: Find the property with this code
  coordinate: Find the properties at this coordinate
  no_data: no data
  searching: Searching…
  none: No property or place has that code or name. Type a property's whole code, a municipality, or a latitude and a longitude.
  nothing_there: No published property lies at {coordinate}.
  no_place_data: There is no data on the properties of {name}.
  short_link: That link has no coordinate in it. Open it, and copy the coordinate from the map.
  rough_location: Your location is known only to within {distance}. Find the properties there anyway
  not_located: Your browser did not give your location. Allow it, or type the coordinate.
  failed: The search could not be loaded. Check your connection, and try again.
state: State
municipality: Municipality
states: States
municipalities: Municipalities
no_state: No state
code: Code
look_up: Look up any property by its code, or by where it lies.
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
lagging: The areas and overlaps are being computed again after recent changes, so they may be behind the map and the downloads.
other_rows: The areas and overlaps are computed from {counted} properties, while the map and the downloads have {published}.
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
read_country: "Paste this into DuckDB to read the whole country:"
being_rebuilt: This is being published anew. Please come back later.
no_downloads: There is nothing to download here.
rows: Rows
row: [row, rows]
size: Size
file: File
published: Published
checksum: SHA-256
columns: Columns
columns_of_download: These are the names in GeoParquet. The geometry is named {name} in CSV, and the_geom in GeoPackage. A shapefile has shorter names.
columns_of_dataset: The files also have bbox, each row's box. The path adds level_2, the code of the state.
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
  # These are the columns of Brazil's rural registry, SICAR.
  cod_imovel: Code of the property
  num_area: Area in the registry
  cod_estado: State
  nom_munici: Municipality
  municipio: Municipality
  num_modulo: Fiscal modules
  mod_fiscal: Fiscal modules
  tipo_imove: Kind of property
  ind_tipo: Kind of property
  situacao: Status
  ind_status: Status
  condicao_i: Stage of the review
  des_condic: Stage of the review
  dat_criaca: Created
  dat_atuali: Last edited
  cod_tema: Code of the theme
  nom_tema: Theme
  tema: Theme
  idf: Number of the property in the registry
column_unit:
  num_area: ha
# A report gives these words beside the codes that the columns hold.
column_codes:
  situacao: &status {AT: Active, PE: Pending, SU: Suspended, CA: Cancelled}
  ind_status: *status
  tipo_imove: &kind {IRU: Rural property, AST: Land reform settlement, PCT: Land of a traditional community}
  ind_tipo: *kind
  condicao_i: &stage {CANCELADO_POR_DECISAO_ADMINISTRATIVA: Cancelled by an administrative decision}
  des_condic: *stage
# These are the titles of themes that have the names of SICAR's layers.
themes:
  area_imovel: Rural properties
  reserva_legal: Legal reserve
  app: Permanent preservation areas
  apps: Permanent preservation areas
  vegetacao_nativa: Native vegetation
  area_consolidada: Land in consolidated use
  area_pousio: Fallow land
  hidrografia: Water bodies
  nascente_olho_dagua: Springs
  servidao_administrativa: Administrative easements
  uso_restrito: Land of restricted use
map:
  keys: With the keyboard, arrows move the map, plus and minus zoom, and Enter chooses the property in the middle.
  zoom_in: Zoom in
  zoom_out: Zoom out
  whole: Show the whole municipality
  base_map: Base map
report:
  heading: Property report
  help: Choose a property on the map, or search for its code at the top of the page.
  loading: Loading…
  not_found: This municipality has no published property with that code. If it has moved, the search at the top finds it.
  failed: The property could not be loaded. Reload the page to try again.
  map_failed: The map of the municipality could not be loaded. Reload the page to try again.
  tiles_failed: Part of the base map could not be loaded.
  properties: Properties
  chosen: This property
  overlapping: Overlapping properties
  covered: "{title} (the overlap)"
  print: Print
  other_map: Open in OpenStreetMap
  areas: Areas
  area: Measured area
  shared: Shared with other properties
  unshared: Not shared with any other
  outside: Outside the municipality
  left_out: Properties that the statistics leave out ({reason}) do not count as overlaps.
  figures_wait: The areas and overlaps of this property are being computed again after a change.
  no_figures: This property is left out of the statistics. Its area and its overlaps were not computed, so it may well overlap others.
  registry: In the registry
  coordinate: Latitude, longitude
  outline_changed: Last change of the outline
  recorded_on: Recorded on {day}
  unchanged_since: None since {day}, when the records begin
  overlaps: Overlapping properties
  no_overlaps: No other property overlaps it by {least} m² or more.
  show_all: Show all {count}
  more_online: These are the largest. The address below lists all {count}.
  of_this: of this property
  elsewhere: in another municipality
  also_here: Also at this spot
  consulted: Consulted on {day} at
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
