project:
  type: website
  output-dir: _docs
  render: ["nbs/index.ipynb", "nbs/*/*.ipynb"]
website:
  title: transqr
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    contents:
      - {text: Overview, href: nbs/index.ipynb}
      - nbs/guide/01_tutorial.ipynb
      - {section: How-tos, contents: [{auto: ["nbs/guide/*.ipynb", "!nbs/guide/01_*"]}]}
      - section: Method
        contents:
          - {section: One sample, contents: [{auto: ["nbs/method/0*.ipynb", "nbs/method/1[0-2]*.ipynb"]}]}
          - {section: Transfer, contents: "nbs/method/1[3-9]*.ipynb"}
          - {section: Estimators, contents: "nbs/method/2*.ipynb"}
          - {section: Inference, contents: "nbs/method/3*.ipynb"}
          - {section: Chi's Lasso, contents: "nbs/method/4*.ipynb"}
      - {section: Theory, contents: "nbs/theory/*.ipynb"}
      - {section: Experiments, contents: "nbs/experiments/*.ipynb"}
      - {section: Reference, contents: "nbs/reference/*.ipynb"}
      - {section: Internals, contents: "nbs/library/*.ipynb"}
ipynb-filters: [docs/page.py]
format:
  html:
    css: docs/site.css
    toc: true
    tbl-colwidths: false
    html-math-method: mathml
    grid: {sidebar-width: 290px, body-width: 880px, margin-width: 220px}
