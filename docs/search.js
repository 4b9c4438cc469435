// Replaces the function of this name in Quarto's search, which cannot fetch its index from a file.
function readSearchData() {
  readSearchData.index ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = offsetURL("search-index.js");
    script.onload = () => resolve(new Fuse(searchDocuments, kFuseIndexOptions));
    script.onerror = reject;
    document.head.append(script);
  });
  return readSearchData.index;
}
