project:
  type: website
  output-dir: _docs
  # _docs/index.html leads to the first of these.
  render: [nbs/index.ipynb, "nbs/*.ipynb", "nbs/*/*.ipynb"]
  post-render: docs/offline.py
website:
  title: transqr
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    contents:
      - {text: Overview, href: nbs/index.ipynb}
      - {section: The course, contents: "nbs/course/*.ipynb"}
      - {section: Tutorial and how-tos, contents: "nbs/guide/*.ipynb"}
      - {section: Theory, contents: "nbs/theory/*.ipynb"}
      - {section: Experiments, contents: "nbs/experiments/*.ipynb"}
      - {section: Reference, contents: "nbs/reference/*.ipynb"}
      - section: Internals
        contents:
          - {section: Estimators and data, contents: [auto: "nbs/*_*.ipynb"]}
          - {section: Loss and penalty, contents: "nbs/objective/*.ipynb"}
          - {section: Solver, contents: "nbs/solver/*.ipynb"}
          - {section: Tuning, contents: "nbs/tuning/*.ipynb"}
          - {section: Transfer, contents: "nbs/transfer/*.ipynb"}
          - {section: The hierarchical model, contents: "nbs/hierarchical/*.ipynb"}
          - {section: Sources without rows, contents: "nbs/sites/*.ipynb"}
          - {section: Inference, contents: "nbs/inference/*.ipynb"}
          - {section: "Chi's Lasso", contents: "nbs/bounded/*.ipynb"}
          - {section: Tables and formulas, contents: "nbs/frames/*.ipynb"}
          - {section: Plots, contents: "nbs/plotting/*.ipynb"}
          - {section: Matrices, contents: "nbs/matrix/*.ipynb"}
          - {section: Core, contents: "nbs/core/*.ipynb"}
ipynb-filters: [docs/page.py]
format:
  html:
    css: docs/site.css
    toc: true
    tbl-colwidths: false
    html-math-method: mathml
    grid: {sidebar-width: 290px, body-width: 880px, margin-width: 220px}
