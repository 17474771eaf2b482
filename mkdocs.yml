site_name: regio
site_description: Separate an object from its background in 2D and 3D images, with no training data of your own

theme:
  name: material
  font: false  # the site then loads nothing from elsewhere
  features: [content.code.copy, navigation.sections, navigation.indexes, navigation.footer]

nav:
  - Start: index.md
  - Guides:
      - guides/photographs.md
      - guides/microscopy.md
      - guides/ct.md
      - regions.md
      - learning.md
      - time-series.md
      - large-volumes.md
      - batches.md
      - napari.md
      - gpu.md
      - coming-from.md
  - Gallery:
      - gallery/index.md
      - gallery/densities.md
      - gallery/cameraman.md
      - gallery/colour.md
      - gallery/chest_ct.md
      - gallery/brain_tissues.md
      - gallery/uneven_light.md
      - gallery/noise_and_scale.md
      - gallery/adaptivity.md
  - Reference:
      - unprompted.md
      - prompts.md
      - files.md
      - outputs.md
      - objects.md
      - reference/command.md
      - Python:
          - reference/segment.md
          - reference/io.md
          - reference/export.md
          - reference/plot.md
  - How it works:
      - method.md
      - figures.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

exclude_docs: |
  *.py
  __pycache__/

watch: [src, examples]
hooks: [docs/hooks.py]

markdown_extensions:
  - admonition
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            members_order: source
            heading_level: 3
