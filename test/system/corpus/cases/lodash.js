import _ from "lodash";

export default async function () {
  const rows = [
    { team: "a", n: 2 },
    { team: "b", n: 5 },
    { team: "a", n: 4 },
  ];
  const debounced = await new Promise((resolve) => _.debounce(resolve, 5)("late"));
  return {
    totals: _(rows)
      .groupBy("team")
      .mapValues((group) => _.sumBy(group, "n"))
      .value(),
    text: _.template("Hello <%- who %>")({ who: "<b>" }),
    bytes: [_.isBuffer(Buffer.from("a")), _.isTypedArray(new Uint8Array(1)), [..._.cloneDeep(Buffer.from("ab"))]],
    debounced,
  };
}
