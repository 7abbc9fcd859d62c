title: reducelab
author: the reducelab contributors
copyright: ""
only_build_toc_files: true

execute:
  execute_notebooks: force
  run_in_temp: true  # Chapters write files, and may count on none being there.
  timeout: 180
  stderr_output: warn

parse:
  myst_enable_extensions: [colon_fence]  # No dollarmath: MathJax would come from the network.

html:
  home_page_in_navbar: false

latex:
  use_jupyterbook_latex: false  # There is no PDF, and it would forbid a parallel build.

sphinx:
  local_extensions:
    benchmark_table: _ext
    command_reference: _ext
    counter_table: _ext
    exercise_list: _ext
    json_reference: _ext
    notebook_pages: _ext
    parallel_build: _ext
    section_search: _ext
  recursive_update: true
  config:
    # In full, to leave out sphinx_thebe, whose script fails in the browser's console.
    extensions:
      - sphinx_togglebutton
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx_design
      - sphinx_book_theme
      - sphinx_exercise
      - benchmark_table
      - command_reference
      - counter_table
      - exercise_list
      - json_reference
      - notebook_pages
      - parallel_build
      - section_search
    copybutton_exclude: .linenos
    copybutton_line_continuation_character: \
    copybutton_prompt_text: "$ "  # Of a session, only the commands are copied.
    exercise_style: solution_follow_exercise
    html_context:
      default_mode: auto
    html_show_copyright: false
    html_theme_options:
      navbar_persistent: []
      use_fullscreen_button: false
    myst_heading_anchors: 3
    nb_code_prompt_show: Show the {type}
    nb_code_prompt_hide: Hide the {type}
    nb_merge_streams: true
    numfig_format:
      exercise: Question %s
