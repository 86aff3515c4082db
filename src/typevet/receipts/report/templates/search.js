for (const box of document.querySelectorAll(".search-box")) {
  const input = box.querySelector("input");
  const rows = [...box.nextElementSibling.children];
  const texts = rows.map((row) => row.textContent.toLowerCase());
  box.hidden = false;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, at) => (row.hidden = !words.every((word) => texts[at].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    box.querySelector("output").value = words.length ? `${shown} of ${rows.length}` : "";
  });
}
