site_name: foldwise
theme:
  name: readthedocs
  # It would be fetched from another site.
  highlightjs: false
extra_css: [tables.css]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Many options take any of several kinds of object, which their text names.
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - tutorial.md
  - recipes.md
  - Using it:
      - searches.md
      - spaces.md
      - scikit-learn.md
      - boosted-trees.md
      - blends.md
      - objectives.md
      - training.md
      - results.md
      - following.md
      - resuming.md
      - parallel.md
      - coming-from.md
      - extending.md
  - Reference:
      - methods.md
      - benchmarks.md
      - api.md
