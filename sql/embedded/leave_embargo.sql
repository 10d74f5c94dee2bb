-- Redraws the embargoed property so that the embargo lies outside it. Parameters: none.
UPDATE registry.imovel AS t
SET geometria = ST_Multi(rest), num_area = ST_Area(rest::geography) / 10000, dt_atualizacao = now()
FROM (
    SELECT cod_imovel, ST_CollectionExtract(ST_Difference(imovel.geometria, ST_Envelope(ST_Expand(embargo.geometria, 1e-7))), 3) AS rest
    FROM registry.embargo JOIN registry.imovel USING (cod_imovel)
) AS redrawn
WHERE t.cod_imovel = redrawn.cod_imovel
