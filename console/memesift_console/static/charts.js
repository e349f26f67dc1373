// Draws each chart with Chart.js. The totals and the table of a chart are in the page already.

const canvases = document.querySelectorAll("canvas[data-chart]");

function dataset({ name, colour, values }, isMean) {
  const shared = { label: name, data: values, backgroundColor: colour, borderColor: colour };
  const line = { borderWidth: 2, pointRadius: 2, clip: 4 };
  return { ...shared, ...(isMean ? line : { maxBarThickness: 44, categoryPercentage: 0.9 }) };
}

function draw(canvas) {
  const { ticks, unit, isMean, series } = JSON.parse(canvas.dataset.chart);
  const { color, borderTopColor: line, fontFamily } = getComputedStyle(canvas.parentElement);
  Chart.getChart(canvas)?.destroy();
  Chart.defaults.font.family = fontFamily;
  const axis = (text) => ({ stacked: !isMean, title: { display: true, text, color } });
  const total = (items) => `Total: ${items.reduce((sum, e) => sum + e.raw, 0).toLocaleString("en")}`;
  new Chart(canvas, {
    type: isMean ? "line" : "bar",
    data: { labels: ticks, datasets: series.map((each) => dataset(each, isMean)) },
    options: {
      animation: false,
      locale: "en",
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { display: false }, tooltip: { callbacks: isMean ? {} : { footer: total } } },
      scales: {
        x: {
          ...axis("Time (UTC)"),
          grid: { display: false },
          border: { color: line },
          ticks: { color, maxRotation: 0, autoSkipPadding: 24 },
        },
        y: {
          ...axis(unit),
          beginAtZero: true,
          grid: { color: line },
          border: { display: false },
          ticks: { color, maxTicksLimit: 6, precision: isMean ? undefined : 0 },
        },
      },
    },
  });
}

canvases.forEach(draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => canvases.forEach(draw));
