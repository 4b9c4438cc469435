project:
  type: website
  output-dir: _docs
  render: ["nbs/**/*.ipynb"]
website:
  title: transqr
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - nbs/index.ipynb
      - {section: Guide, contents: "nbs/guide/*.ipynb"}
      - {section: Method, contents: "nbs/method/*.ipynb"}
      - {section: Theory, contents: "nbs/theory/*.ipynb"}
      - {section: Experiments, contents: "nbs/experiments/*.ipynb"}
      - {section: Library, contents: "nbs/library/*.ipynb"}
ipynb-filters: [nbdev-filter]
format:
  html: {toc: true, html-math-method: mathml}
