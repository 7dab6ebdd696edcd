import * as ss from "simple-statistics";

export default async function () {
  const latencies = [12, 15, 11, 19, 42, 14, 13, 45, 16, 18];
  const trend = ss.linearRegression(latencies.map((value, index) => [index, value]));
  const round = (value) => Number(value.toFixed(4));
  return {
    mean: round(ss.mean(latencies)),
    median: ss.median(latencies),
    deviation: round(ss.standardDeviation(latencies)),
    slope: round(trend.m),
    clusters: ss.ckmeans(latencies, 2),
  };
}
