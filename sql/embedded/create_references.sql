-- A protected area round the middle of the first municipality, and an embargo on the eastern third of a
-- property that the day's edits then redraw to leave it. Parameters: none.
CREATE TABLE registry.area_protegida (id integer PRIMARY KEY, nome text, geometria geometry(Geometry, 4674));
INSERT INTO registry.area_protegida
SELECT 1, 'Parque Estadual do Recomeço', ST_Buffer(center, radius / 2)
FROM (SELECT geometria FROM registry.municipio ORDER BY cd_mun LIMIT 1) AS first, ST_MaximumInscribedCircle(geometria);

CREATE TABLE registry.embargo (id integer PRIMARY KEY, termo text, cod_imovel text, geometria geometry(Geometry, 4674));
INSERT INTO registry.embargo
SELECT 1, 'Embargo 2021/17', cod_imovel, ST_Intersection(geometria, ST_MakeEnvelope(
    (ST_XMin(geometria) + 2 * ST_XMax(geometria)) / 3, ST_YMin(geometria), ST_XMax(geometria), ST_YMax(geometria), 4674
))
FROM registry.imovel
WHERE cd_mun = (SELECT min(cd_mun) FROM registry.municipio) AND cod_imovel !~ '^XX-' AND ST_IsValid(geometria)
ORDER BY cod_imovel DESC
LIMIT 1
