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
      - {section: Tutorial and how-tos, contents: "nbs/guide/*.ipynb"}
      - {section: Method, contents: "nbs/method/*.ipynb"}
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
