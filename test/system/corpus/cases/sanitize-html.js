import sanitize from "sanitize-html";

export default async function () {
  const options = { allowedAttributes: { p: ["style"], a: ["href"] }, allowedStyles: { p: { color: [/^red$/] } } };
  return sanitize('<p style="color:red;top:0">a<script>b</script><a href="javascript:c">d</a></p>', options);
}
