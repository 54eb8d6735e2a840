// Returns each piece of visible text whose ratio is under 4.5, or under 3 if it is large.
() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const [colour, opacity] of [["white", 1], ...layers]) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const faint = new Set(), seen = new Set();
  for (const element of document.body.querySelectorAll("*")) {
    const own = [...element.childNodes].filter((node) => node.nodeType === 3).map((node) => node.data).join("");
    const field = element.matches("textarea, select, input:not([type=checkbox], [type=radio])");
    const text = (field ? element.value || element.placeholder || "" : own).trim();
    if (!text || !element.checkVisibility({ visibilityProperty: true }) || element.closest(":disabled")) continue;
    const style = getComputedStyle(element, field && !element.value ? "::placeholder" : null);
    const behind = [];
    let opacity = 1;
    for (let each = element; each; each = each.parentElement) {
      behind.unshift([getComputedStyle(each).backgroundColor, 1]);
      opacity *= getComputedStyle(each).opacity;
    }
    const drawn = element instanceof SVGElement, shape = element.previousElementSibling;
    if (drawn && shape?.matches("a > rect")) behind.push([getComputedStyle(shape).fill, 1]);
    const layers = [...behind, [drawn ? style.fill : style.color, opacity]];
    const size = parseFloat(style.fontSize), needed = size >= (style.fontWeight >= 700 ? 18.66 : 24) ? 3 : 4.5;
    if (!opacity || seen.has(`${layers} ${needed}`)) continue;
    seen.add(`${layers} ${needed}`);
    const [dark, light] = [luminance(behind), luminance(layers)].sort((a, b) => a - b);
    const ratio = (light + 0.05) / (dark + 0.05);
    if (ratio < needed) faint.add(`${ratio.toFixed(2)} <${element.localName} ${element.classList}> ${text.slice(0, 40)}`);
  }
  return [...faint];
}
