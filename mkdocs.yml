site_name: shrug-cube
theme: readthedocs
nav:
  - index.md
  - results.md
  - inputs.md
  - stac.md
  - events.md
  - report.md
  - openeo.md
  - Your own model: [fitting.md, encoders.md, evaluation.md, explain.md]
  - models.md
  - method.md
  - formats.md
  - scaling.md
  - performance.md
  - api.md
  - architecture.md
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
