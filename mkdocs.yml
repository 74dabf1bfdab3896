site_name: napari-egsis
use_directory_urls: false # The built pages also open from a folder, without a server.

nav:
  - Start: index.md
  - install.md
  - Tutorials:
      - tutorials/grabcut.md
      - tutorials/cut-out.md
      - tutorials/annotate.md
      - tutorials/nuclei.md
      - tutorials/two-channels.md
      - tutorials/regions.md
      - tutorials/time-lapse.md
      - tutorials/plate.md
      - tutorials/translocation.md
      - tutorials/train.md
      - tutorials/practice-files.md
  - Using the window:
      - window.md
      - table.md
      - assays.md
      - summaries.md
      - exporting.md
  - Your data:
      - formats.md
      - folders.md
      - files.md
  - Scripts and batch processing:
      - commands.md
      - api.md
      - reference.md
  - Accuracy and methods:
      - evaluation.md
      - method.md
      - benchmarks.md
  - architecture.md

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Otherwise every page loads fonts from another host.
  features: [content.code.copy, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

# GitHub and the dock show the same pages, so add no extension that brings its own syntax.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [scripts/site_reference.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
