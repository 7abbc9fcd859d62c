// Cues for a narrow screen: that a picture enlarges, and that a table or a report has more columns.

function addCue(before) {
  const cue = document.createElement("button");
  cue.type = "button";
  cue.className = "cue";
  before.before(cue);
  return cue;
}

function offerToEnlarge(picture) {
  const cue = addCue(picture);
  cue.textContent = "Enlarge the picture";
  cue.onclick = picture.onclick = () => {
    const enlarged = picture.classList.toggle("enlarged");
    cue.textContent = enlarged ? "Fit the picture to the page" : "Enlarge the picture";
  };
}

function offerToScroll(table) {
  // The theme makes some tables scroll by themselves, and puts others in a box that does.
  const pane = getComputedStyle(table).overflowX === "auto" ? table : table.parentElement;
  const cue = addCue(pane);
  const lastHeading = table.querySelector("th:last-child")?.textContent.trim();
  cue.textContent = `Scroll sideways for ${lastHeading ? `“${lastHeading}”` : "more"} →`;
  cue.onclick = () => pane.scrollBy({ left: pane.clientWidth / 2, behavior: "smooth" });
  new ResizeObserver(() => {
    cue.hidden = pane.scrollWidth <= pane.clientWidth + 1;
  }).observe(pane);
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".cell_output img").forEach(offerToEnlarge);
  document
    .querySelectorAll(".bd-article table:not(.highlighttable), .cell_output pre")
    .forEach(offerToScroll);
});
