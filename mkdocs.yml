site_name: jaxphase
site_dir: build/site
strict: true
validation:
  anchors: warn
  omitted_files: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

nav:
  - Start here: index.md
  - conventions.md
  - Lattices: [exact.md, graphs.md, functionals.md, training.md]
  - polarons.md
  - Transitions: [transitions.md, collapse.md, kernels.md]
  - Reference: [api.md, commands.md, files.md, scaling.md]
  - Background: [papers.md, performance.md, architecture.md]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, returns_multiple_items: false}
            heading_level: 3
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
