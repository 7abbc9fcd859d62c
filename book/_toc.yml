format: jb-book
root: index
parts:
  - caption: Start
    chapters:
      - file: start/getting-started
      - file: start/memory
      - file: start/threads
      - file: start/pycuda
      - file: start/timing
  - caption: The paper's ladder
    chapters:
      - file: stages/01-interleaved
      - file: stages/02-strided
      - file: stages/03-sequential
      - file: stages/04-first-add
      - file: stages/05-unroll-warp
      - file: stages/06-unroll-all
      - file: stages/07-cascade
  - caption: Since the paper
    chapters:
      - file: further/lockstep
      - file: further/cards
      - file: stages/08-shuffle
      - file: stages/09-peak
      - file: stages/10-tuple
      - file: stages/11-rfactor
  - caption: Your turn
    chapters:
      - file: further/own-kernel
      - file: further/own-program
      - file: further/testing
      - file: further/own-op
      - file: further/optimise
      - file: further/schedules
      - file: further/ptx
      - file: exercises
      - file: teaching
  - caption: Reference
    chapters:
      - file: glossary
      - file: reference/commands
      - file: reference/exec
      - file: reference/optimize
      - file: reference/python
      - file: reference/launch-line
      - file: reference/inference
      - file: reference/formulas
      - file: reference/pictures
      - file: reference/json
      - file: reference/counters
      - file: reference/simulator
      - file: reference/model
      - file: reference/limits
      - file: reference/performance
      - file: reference/contributing
      - file: credits
