import { bin, extent, mean, quantile, rollups } from "d3-array";

export default async function () {
  const readings = [
    { room: "lab", value: 18 },
    { room: "lab", value: 21 },
    { room: "hall", value: 9 },
    { room: "hall", value: 14 },
    { room: "attic", value: 27 },
  ];
  const values = readings.map((reading) => reading.value);
  return {
    extent: extent(values),
    upperQuartile: quantile(values, 0.75),
    means: rollups(
      readings,
      (rows) => mean(rows, (row) => row.value),
      (row) => row.room,
    ),
    histogram: bin()
      .domain([0, 30])
      .thresholds([10, 20])(values)
      .map((bucket) => bucket.length),
  };
}
