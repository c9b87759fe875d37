format: jb-book
root: book/welcome
parts:
  - chapters:
      - file: book/try-it
  - caption: Regularization
    numbered: 1
    chapters:
      - file: notebooks/01-ratings
      - file: notebooks/02-effects
      - file: notebooks/03-penalties
      - file: notebooks/04-movielens-exercises
      - file: notebooks/05-schools
  - caption: Matrix factorization
    numbered: 1
    chapters:
      - file: notebooks/06-svd
      - file: notebooks/07-sgd
      - file: notebooks/08-experiments
  - caption: Further
    numbered: 1
    chapters:
      - file: notebooks/09-time
      - file: notebooks/10-neighbours
      - file: notebooks/11-bayes
      - file: notebooks/12-bayesian-factorization
      - file: notebooks/13-scale
  - caption: Recommending
    numbered: 1
    chapters:
      - file: notebooks/14-top-ten
      - file: notebooks/15-trust
      - file: notebooks/16-your-ratings
  - caption: For reference
    chapters:
      - file: book/glossary
      - file: book/notation
      - file: book/downloads
      - file: book/files
      - file: book/lists
      - file: book/reference
      - file: book/benchmarks
      - file: book/differences
      - file: book/contributing
      - file: book/bibliography
