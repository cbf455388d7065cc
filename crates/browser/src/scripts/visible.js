// The HTML of what is on show, shadow trees included.
(() => {
  const escape = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;");
  const write = (node, isVisible) => {
    if (node.nodeType === Node.TEXT_NODE) return isVisible ? escape(node.data) : "";
    if (node.nodeType !== Node.ELEMENT_NODE) return "";
    const style = getComputedStyle(node);
    if (style.display === "none" || /^(iframe|noscript|select|svg)$/.test(node.localName)) return "";
    if (node.localName === "br") return "<br>";
    const slotted = node.assignedNodes?.() ?? [];
    const children = slotted.length ? slotted : [...(node.shadowRoot ?? node).childNodes];
    const content = children.map((child) => write(child, style.visibility === "visible")).join("");
    const names = ["href", "src", "alt", "start", ...(node.localName === "code" ? ["class"] : [])];
    const attributes = names.filter((name) => node.hasAttribute(name));
    // Frameworks make blocks of spans and of tags of their own.
    const isPlain = node.localName === "span" || node.localName.includes("-");
    const tag = isPlain && /^(block|flex|grid)$/.test(style.display) ? "div" : node.localName;
    const written = attributes.map((name) => ` ${name}="${escape(node.getAttribute(name))}"`).join("");
    return `<${tag}${written}>${content}</${tag}>`;
  };
  const root = document.body ?? document.documentElement;
  return { base: document.baseURI, html: root && innerWidth && innerHeight ? write(root, true) : "" };
})();
