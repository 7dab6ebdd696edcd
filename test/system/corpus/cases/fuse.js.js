import Fuse from "fuse.js";

export default async function () {
  return new Fuse(["penguin", "pelican", "puffin"], { includeScore: true }).search("pengiun");
}
