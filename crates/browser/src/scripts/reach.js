function () {
  // Returns what the mouse should aim at, which may be a styled control's label, or else what is wrong.
  const holds = (outer, node) =>
    !!node && (node === outer || holds(outer, node.assignedSlot ?? node.parentNode ?? node.host));
  const hitAt = (element) => {
    const box = [...element.getClientRects()].find((box) => box.width && box.height);
    return box && element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  };
  const reaches = (element) => {
    const hit = hitAt(element);
    // What is slotted into a component's control belongs to the document outside.
    return holds(element, hit) || (!!hit && hit === element.getRootNode().host);
  };
  for (const element of [this, ...(this.labels ?? [])]) {
    if (reaches(element)) return element;
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    if (reaches(element)) return element;
  }
  const cover = hitAt(this);
  if (!cover) return "is not visible.";
  return `is covered by <${cover.localName}${cover.id ? ` id="${cover.id}"` : ""}>. Close or move that first.`;
}
