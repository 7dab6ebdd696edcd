import { definePlugin } from "glovebox/sdk";
import { getDocumentProxy } from "unpdf";

export default definePlugin({
  async execute(_capability, { first_page: first, max_pages: most }, ctx) {
    const bytes = await ctx.resolvedArtifacts.document.bytes();
    const pdf = await getDocumentProxy(new Uint8Array(bytes)).catch((error) => ({ unreadable: error.message }));
    if (pdf.unreadable) return { error: { code: "UNREADABLE", message: `This PDF cannot be read: ${pdf.unreadable}` } };
    try {
      if (first < 1 || first > pdf.numPages) {
        return { error: { code: "NO_SUCH_PAGE", message: `first_page must be from 1 to ${pdf.numPages}.` } };
      }
      const count = Math.min(most, pdf.numPages - first + 1);
      const pages = [];
      while (pages.length < count) {
        const { items } = await (await pdf.getPage(first + pages.length)).getTextContent();
        pages.push(items.map(({ str, hasEOL }) => (hasEOL ? `${str}\n` : str)).join(""));
        ctx.progress(pages.length / count, `Read ${pages.length} of ${count} pages`);
      }
      return { observations: { total_pages: pdf.numPages, pages } };
    } finally {
      await pdf.loadingTask.destroy();
    }
  },
});
