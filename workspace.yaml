load_from:
  - python_module:
      module_name: dsp_pipeline.definitions
      location_name: dsp_pipeline
