import { bufferCount, filter, interval, lastValueFrom, map, scan, take, toArray } from "rxjs";

export default async function () {
  const runningTotals = interval(1).pipe(
    take(10),
    filter((tick) => tick % 3 !== 0),
    map((tick) => tick * 10),
    scan((total, value) => total + value, 0),
    bufferCount(2),
    toArray(),
  );
  return lastValueFrom(runningTotals);
}
