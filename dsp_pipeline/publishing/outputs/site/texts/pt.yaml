language_names: [portuguese, português, portugues]
language_name: Português
title: Cadastro de imóveis
separators: ".,"
date: "{day} de\u00a0{month} de\u00a0{year}"
months: [janeiro, fevereiro, março, abril, maio, junho, julho, agosto, setembro, outubro, novembro, dezembro]
skip: Ir para o conteúdo
breadcrumbs: Onde você está
home: Todo o país
to_downloads: Ir para os arquivos
skip_list: Pular esta lista
search:
  label: Buscar um imóvel, um lugar ou uma coordenada
  hint: Imóvel, lugar ou lat, lon
  locate: Buscar os imóveis onde estou
  property: Buscar o imóvel com este código
  coordinate: Buscar os imóveis nesta coordenada
  no_data: sem dados
  searching: Buscando…
  none: Nenhum imóvel ou lugar tem esse código ou nome. Digite o código completo do imóvel, um município, ou latitude e longitude.
  nothing_there: Nenhum imóvel publicado fica em {coordinate}.
  no_place_data: Não há dados sobre os imóveis de {name}.
  short_link: Esse link não traz a coordenada. Abra-o e copie a coordenada do mapa.
  rough_location: A sua localização tem precisão de apenas {distance}. Buscar os imóveis ali mesmo assim
  not_located: O navegador não informou a sua localização. Permita o acesso ou digite a coordenada.
  failed: Não foi possível carregar a busca. Verifique a conexão e tente de novo.
state: Estado
municipality: Município
states: Estados
municipalities: Municípios
no_state: Sem estado
code: Código
look_up: Consulte qualquer imóvel pelo código ou pela localização.
lead: Baixe os dados do seu município, do seu estado ou de todo o país.
as_of: Dados de
data_of: Dados alterados pela última vez em
properties: Imóveis
colour_by: Colorir o mapa por
map_of: Mapa de
no_value: Sem dados
no_properties: Não há dados sobre os imóveis deste município.
boxes: Os retângulos do mapa não são limites territoriais. Eles só mostram onde estão os dados.
coverage: Há dados de {count} de {of} municípios, por isso os números não abrangem todo o território.
strays: Não há dados sobre este município como um todo. Os números contam apenas alguns imóveis avulsos.
lagging: As áreas e as sobreposições estão sendo recalculadas após alterações recentes, e podem estar defasadas em relação ao mapa e aos arquivos.
other_rows: As áreas e as sobreposições foram calculadas com {counted} imóveis, enquanto o mapa e os arquivos têm {published}.
left_out:
  - "Os números deixam de fora {count} imóvel ({reason}), que continua nos mapas e nos arquivos."
  - "Os números deixam de fora {count} imóveis ({reason}), que continuam nos mapas e nos arquivos."
left_out_as:
  cancelled: cadastro cancelado
  unnamed: por uma regra do publicador
registered_on: Data de criação
imported_at: Quando o registro foi importado pela primeira vez; não é uma data do cadastro
reimported_at: Quando uma importação alterou o registro pela última vez; não é uma data do cadastro
placeholder_date: Valor de preenchimento, pois o cadastro não informa a data de criação
needs_scripts: O mapa dos imóveis precisa de JavaScript. Os arquivos abaixo não precisam.
figures: Todos os números
figures_note: Os imóveis podem se sobrepor. A área cadastrada conta cada pedaço de terra uma só vez, e a soma das áreas o conta para cada imóvel que o declara.
downloads: Arquivos para baixar
downloads_of_country: Cada tema é um conjunto GeoParquet, com um arquivo por estado. Os outros formatos estão na página de cada estado ou município.
read_country: "Cole isto no DuckDB para ler todo o país:"
being_rebuilt: Estes dados estão sendo publicados de novo. Volte mais tarde.
no_downloads: Não há nada para baixar aqui.
rows: Registros
row: [registro, registros]
size: Tamanho
file: Arquivo
published: Publicado em
checksum: SHA-256
columns: Colunas
columns_of_download: Estes são os nomes no GeoParquet. A geometria se chama {name} no CSV e the_geom no GeoPackage. O shapefile tem nomes mais curtos.
columns_of_dataset: Os arquivos também têm bbox, o retângulo de cada registro. O caminho acrescenta level_2, o código do estado.
column_name: Nome
column_type: Tipo
column_meaning: Significado
as_in_registry: Como no cadastro
changes: Alterações recentes
no_changes: Não há alterações recentes registradas.
day: Dia
theme: Tema
added: Incluídos
edited: Alterados
removed: Excluídos
for_programs: Para programas
publisher: Publicado por
licence: Licença
no_licence: O publicador não informou uma licença.
contact: Contato
link:
  catalog: Catálogo STAC
  manifest: Lista de todos os arquivos (JSON)
  change_files: Arquivos de alterações (JSON)
  screening_guide: Sobreposições com outras áreas (guia dos arquivos)
  screening: Sobreposições com outras áreas, por imóvel (CSV)
  statistics_1: Estatísticas por região (CSV)
  statistics_2: Estatísticas por estado (CSV)
  statistics_3: Estatísticas por município (CSV)
format:
  csv: CSV
  gpkg: GeoPackage
  shp: Shapefile
  zip: Shapefile
  geojson: GeoJSON
  parquet: GeoParquet
  dataset: GeoParquet (parte do conjunto nacional)
figure:
  net_area: Área cadastrada
  registered_share: Parcela do território cadastrada
  overlapping_share: Parcela dos imóveis com sobreposição
  summed_area: Soma das áreas dos imóveis
  territory_area: Área do território
  inside_area: Área cadastrada dentro dos limites
  theme_area: "{theme}: área"
  theme_rows: "{theme}: feições"
  theme_rows_in_files: "{theme}: feições nos arquivos"
  overlapping_properties: Imóveis com sobreposição
  identical_outlines: Imóveis com o mesmo perímetro de outro
  invalid_outlines: Imóveis com perímetro inválido
  mostly_outside: Imóveis com a maior parte fora do município
  declared_area_differs: Imóveis com área declarada divergente
column:
  id: Identificador
  geom: Geometria
  label: Rótulo
  area: Área declarada
  created_at: Data de criação
  updated_at: Última alteração
  territory_level_3_id: Código do município
  area_of_interest_id: Identificador do imóvel
  cod_imovel: Código do imóvel
  num_area: Área no cadastro
  cod_estado: Estado
  nom_munici: Município
  municipio: Município
  num_modulo: Módulos fiscais
  mod_fiscal: Módulos fiscais
  tipo_imove: Tipo de imóvel
  ind_tipo: Tipo de imóvel
  situacao: Situação
  ind_status: Situação
  condicao_i: Condição da análise
  des_condic: Condição da análise
  dat_criaca: Data de criação
  dat_atuali: Última alteração
  cod_tema: Código do tema
  nom_tema: Tema
  tema: Tema
  idf: Número do imóvel no cadastro
column_unit:
  num_area: ha
column_codes:
  situacao: &status {AT: Ativo, PE: Pendente, SU: Suspenso, CA: Cancelado}
  ind_status: *status
  tipo_imove: &kind {IRU: Imóvel rural, AST: Assentamento da reforma agrária, PCT: Território de comunidade tradicional}
  ind_tipo: *kind
  condicao_i: &stage {CANCELADO_POR_DECISAO_ADMINISTRATIVA: Cancelado por decisão administrativa}
  des_condic: *stage
themes:
  area_imovel: Imóveis rurais
  reserva_legal: Reserva legal
  app: Áreas de preservação permanente
  apps: Áreas de preservação permanente
  vegetacao_nativa: Vegetação nativa
  area_consolidada: Área consolidada
  area_pousio: Área de pousio
  hidrografia: Hidrografia
  nascente_olho_dagua: Nascentes
  servidao_administrativa: Servidão administrativa
  uso_restrito: Área de uso restrito
map:
  keys: No teclado, as setas movem o mapa, mais e menos mudam o zoom, e Enter escolhe o imóvel do centro.
  zoom_in: Aproximar
  zoom_out: Afastar
  whole: Mostrar todo o município
  base_map: Mapa de fundo
report:
  heading: Relatório do imóvel
  help: Escolha um imóvel no mapa ou busque o seu código no alto da página.
  loading: Carregando…
  not_found: Este município não tem imóvel publicado com esse código. Se ele mudou de município, a busca no alto o encontra.
  failed: Não foi possível carregar o imóvel. Recarregue a página para tentar de novo.
  map_failed: Não foi possível carregar o mapa do município. Recarregue a página para tentar de novo.
  tiles_failed: Não foi possível carregar parte do mapa de fundo.
  properties: Imóveis
  chosen: Este imóvel
  overlapping: Imóveis sobrepostos
  covered: "{title} (a sobreposição)"
  print: Imprimir
  other_map: Abrir no OpenStreetMap
  areas: Áreas
  area: Área medida
  shared: Compartilhada com outros imóveis
  unshared: Não compartilhada
  outside: Fora do município
  left_out: Os imóveis que ficam fora das estatísticas ({reason}) não contam como sobreposição.
  figures_wait: As áreas e as sobreposições deste imóvel estão sendo recalculadas após uma alteração.
  no_figures: Este imóvel fica fora das estatísticas. A sua área e as suas sobreposições não foram calculadas, e ele pode se sobrepor a outros.
  registry: No cadastro
  coordinate: Latitude, longitude
  outline_changed: Última alteração do perímetro
  recorded_on: Registrada em {day}
  unchanged_since: Nenhuma desde {day}, início do histórico
  overlaps: Imóveis sobrepostos
  no_overlaps: Nenhum outro imóvel se sobrepõe a ele em {least} m² ou mais.
  show_all: Mostrar todos os {count}
  more_online: Estas são as maiores sobreposições. O endereço abaixo lista todas as {count}.
  of_this: deste imóvel
  elsewhere: em outro município
  also_here: Também neste ponto
  consulted: Consultado em {day} no endereço
screening:
  heading: Sobreposições com outras áreas
  notice: Uma sobreposição é um fato sobre dois desenhos, e não uma constatação de ilegalidade.
  touching: "{title}: imóveis com sobreposição"
  meeting: "{title}: imóveis"
  none: Sem sobreposição
  met: Sim
  not_met: Não
  unknown: Não se sabe
  files: >-
    A pasta `level-2` tem um arquivo CSV para cada estado, com uma linha para cada imóvel. As áreas estão em {unit},
    e as parcelas vão de 0 a 1. Uma sobreposição de menos de {least} m² com uma feição não conta. Uma célula vazia
    indica que não se sabe.
  column: Coluna
  meaning: Significado
  of_reference: "{title}: a área e a parcela do imóvel que cobre"
  of_rule: "{title}: se isso vale para o imóvel"
stac:
  root: Os temas do cadastro, com os arquivos de cada estado e município.
  collection: "{theme}, por estado e por município, e de todo o país em um conjunto GeoParquet."
  state: "{theme} em {state}: os arquivos de todo o estado e de cada município."
  whole_state: "{state} (todo o estado)"
guide:
  source: "Origem: os arquivos são copiados do banco de dados do próprio cadastro e acompanham as suas alterações."
  start: "Comece por `{name}`. Os links são relativos. Cada arquivo informa tamanho, SHA-256, sistema de referência e extensão."
  dataset: "Para consultar todo o país com o DuckDB, execute na raiz do bucket:"
  partitions: A coluna `level_2` tem o código do estado, e `territory_level_3_id`, o do município. Filtre por `bbox` para ler só parte de um arquivo.
  overlaps: Os perímetros podem se sobrepor, e por isso a simples soma das áreas pode superestimar a terra que eles cobrem.
