function (text) {
  // Returns whether the text has yet to be typed, or else what is wrong.
  const kind = this.localName === "input" ? this.type : this.localName;
  if (kind === "select") return "is a list. Use browser_select.";
  if (kind === "file") return "takes a file. Use browser_upload.";
  const isField = kind === "textarea" || this.localName === "input";
  if (!(isField || this.isContentEditable) || /^(button|checkbox|image|radio|reset|submit)$/.test(kind)) {
    return "takes no text. Use browser_click.";
  }
  if (this.matches(":disabled")) return "is disabled.";
  if (this.readOnly) return "is read-only.";
  this.focus();
  if (!this.contains(this.getRootNode().activeElement)) return "cannot be focused. It may be hidden or behind a dialog.";

  // Pickers take keys in the locale's own order, or none at all.
  const example = {
    color: "#ff8800", date: "2030-12-31", "datetime-local": "2030-12-31T23:59", month: "2030-12",
    range: "a number that it can be moved to", time: "23:59", week: "2030-W52",
  }[kind];
  if (example) {
    // Through the prototype, or React would take the change for its own and ignore the events.
    const { set } = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
    const before = this.value;
    set.call(this, text);
    if (this.value.toLowerCase() !== text.toLowerCase()) {
      set.call(this, before);
      return `takes a value such as ${example}.`;
    }
    for (const name of ["input", "change"]) this.dispatchEvent(new Event(name, { bubbles: true, composed: true }));
    return false;
  }
  if (isField) this.select();
  else this.ownerDocument.getSelection().selectAllChildren(this);
  return true;
}
