// Say what has happened, in the line at the edge of the window.

let fading;

export function say(words) {
  const news = document.getElementById("news");
  news.textContent = words;
  clearTimeout(fading);
  fading = setTimeout(() => (news.textContent = ""), 12000);
}

export const counted = (count, thing = "post") =>
  `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}
