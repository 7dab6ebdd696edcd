// Node's own formatter, as a package.
export { format, formatWithOptions, inspect, stripVTControlCharacters } from "node-inspect-extracted";
