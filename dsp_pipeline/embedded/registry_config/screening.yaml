# What the demo screens its invented registry against.
pipeline:
  statistics: true
  references:
    - name: protected_area
      title: Protected areas
      source-table: registry.area_protegida
      primary-key: id
      geometry-column: geometria
      label-column: nome
      public: true
    - name: embargo
      title: Embargoes
      source-table: registry.embargo
      primary-key: id
      geometry-column: geometria
      label-column: termo
  rules:
    - name: barred_from_credit
      title: Barred from credit
      when: protected_area_share > 0 OR embargo_share > 0
