// The policy editor: line numbers, the faulty line, facts to insert, and a draft that survives Back.

import { element } from "./news.js";

const editor = document.querySelector(".editor");

function start() {
  const [gutter, area] = editor.children;
  const base = area.form.elements.base;
  let faulty = Number(editor.dataset.faultyLine);

  const follow = () => (gutter.scrollTop = area.scrollTop);
  const keep = () => history.replaceState({ source: area.value, base: base.value }, "");

  function number() {
    const count = area.value.split("\n").length;
    while (gutter.children.length > count) gutter.lastChild.remove();
    for (let line = gutter.children.length + 1; line <= count; line++) {
      gutter.append(element("div", line, { className: line === faulty ? "faulty" : "" }));
    }
    follow();
  }

  function selectFaultyLine() {
    const lines = area.value.split("\n");
    const from = lines.slice(0, faulty - 1).reduce((sum, each) => sum + each.length + 1, 0);
    area.focus({ preventScroll: true });
    area.setSelectionRange(from, from);
    area.scrollTop = (faulty - 5) * gutter.firstChild.getBoundingClientRect().height;
  }

  area.addEventListener("scroll", follow);
  area.addEventListener("input", () => {
    faulty = 0;
    gutter.querySelector(".faulty")?.classList.remove("faulty");
    number();
  });
  area.addEventListener("change", keep);
  document.querySelector(".facts").addEventListener("click", ({ target }) => {
    if (!target.dataset.insert) return;
    area.setRangeText(target.dataset.insert, area.selectionStart, area.selectionEnd, "end");
    area.focus();
    keep();
  });

  if (document.querySelector("#saved")) history.replaceState(null, "");
  if (history.state?.source) [area.value, base.value] = [history.state.source, history.state.base];
  number();
  if (faulty) selectFaultyLine();
  const news = document.querySelector("#fault, #backtest");
  addEventListener("load", () => news?.scrollIntoView({ block: "start" }));
}

if (editor) start();
