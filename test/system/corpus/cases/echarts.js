import * as echarts from "echarts";

export default async function () {
  const chart = echarts.init(null, null, { renderer: "svg", ssr: true, width: 400, height: 300 });
  try {
    chart.setOption({
      animation: false,
      title: { text: "Tickets closed" },
      xAxis: { type: "category", data: ["Q1", "Q2", "Q3"] },
      yAxis: { type: "value" },
      series: [{ type: "bar", data: [12, 30, 21], itemStyle: { color: "#117755" } }],
    });
    const svg = chart.renderToSVGString();
    const labels = [...svg.matchAll(/<text[^>]*>([^<]+)<\/text>/g)].map((match) => match[1]);
    return { isSvg: svg.startsWith("<svg"), bars: svg.split('fill="#117755"').length - 1, labels };
  } finally {
    chart.dispose();
  }
}
