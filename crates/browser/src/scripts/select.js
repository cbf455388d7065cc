function (wanted) {
  // The open list is not part of the page, so the mouse cannot reach it. Returns what is wrong, if anything.
  if (this.localName !== "select") return "is not a select element. Click it, and then one of its options.";
  if (this.matches(":disabled")) return "is disabled.";
  const options = [...this.options];
  const option =
    options.find((option) => option.label === wanted) ??
    options.find((option) => option.value === wanted) ??
    options.find((option) => option.label.trim().toLowerCase() === wanted.trim().toLowerCase());
  if (!option) return `has no such option. It has: ${options.map((option) => option.label).join(" | ")}`;
  if (option.matches(":disabled")) return "has that option disabled.";
  this.focus();
  option.selected = !(this.multiple && option.selected);
  for (const name of ["input", "change"]) this.dispatchEvent(new Event(name, { bubbles: true, composed: true }));
}
