# References and rules for Brazil. Name this file after your settings:
#   dsp run --config application.yaml,brazil-screening.yaml
# It expects the tables below, the KPI theme reserva_legal, and num_modulo among the properties' columns.
# The rules only point at properties for a person to look at. Check them against the law in force.
pipeline:
  statistics: true
  references:
    - name: conservation_unit
      title: Conservation units
      source-table: imported.conservation_unit
      primary-key: ref_id
      geometry-column: geom
      label-column: name
    - name: indigenous_land
      title: Indigenous lands
      source-table: imported.indigenous_land
      primary-key: ref_id
      geometry-column: geom
      label-column: name
    - name: undesignated_public_forest
      title: Undesignated public forests
      source-table: imported.undesignated_public_forest
      primary-key: ref_id
      geometry-column: geom
      label-column: name
    - name: legal_amazon
      title: Legal Amazon
      source-table: imported.legal_amazon
      primary-key: ref_id
      geometry-column: geom
  rules:
    # Lenders look at embargoes too. Add them as a reference, and to this rule.
    - name: overlaps_public_land
      title: Overlaps a conservation unit, an indigenous land or an undesignated public forest
      when: conservation_unit_share > 0 OR indigenous_land_share > 0 OR undesignated_public_forest_share > 0
    # This takes all of the Legal Amazon for forest, though its savanna needs a smaller reserve.
    - name: reserve_below_the_law
      title: Legal reserve below the Forest Code's share
      when: num_modulo > 4 AND reserva_legal_share < CASE WHEN legal_amazon_share > 0.5 THEN 0.8 ELSE 0.2 END
