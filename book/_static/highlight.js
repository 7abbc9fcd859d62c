// Highlight the words of the search that led here. Sphinx does not on a page that has its search
// tools, and the theme loads those on every page.
document.addEventListener("DOMContentLoaded", () => {
  if (new URLSearchParams(location.search).has("highlight")) SphinxHighlight.highlightSearchWords();
});
