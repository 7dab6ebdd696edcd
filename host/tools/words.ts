import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a about am an and any are as at be by can could did do does each for from had has have how i if in into is it its
  me my of on or our please s should so some t than that the their them then there these they this those to us was we
  were what when where whether which who why will with would you your`.split(/\s+/),
);

const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const CAMEL_HUMP = /(?<=\p{Ll})(?=\p{Lu})/u;
/** Scripts with no spaces between words, and Korean, whose particles join the word before them. */
const UNSPACED = /([\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]+)/u;
const PAIRED = /[\p{sc=Han}\p{sc=Hang}]{2,}/gu;
const JAPANESE_PARTICLE = /^\p{sc=Hira}{1,2}$/u;
/** Accents and vowel points that people leave out when they type. In other scripts a mark is part of the spelling. */
const OPTIONAL_MARKS = /(?<=[\p{sc=Latn}\p{sc=Grek}\p{sc=Cyrl}\p{sc=Arab}\p{sc=Hebr}])\p{M}+/gu;

let segmenter: Intl.Segmenter | undefined;

/** The terms under which text in any script is indexed and sought. */
export function termsOf(text: string): string[] {
  return (text.normalize("NFKC").match(WORD) ?? []).flatMap((word) =>
    word.split(UNSPACED).flatMap((part, index) => (index % 2 === 1 ? unspacedTerms(part) : spacedTerms(part))),
  );
}

/** `getWeather` is found as itself, and by each of its parts. */
function spacedTerms(word: string): string[] {
  const parts = word.split(CAMEL_HUMP);
  return (parts.length > 1 ? [word, ...parts] : parts)
    .map((part) => part.toLowerCase().normalize("NFD").replace(OPTIONAL_MARKS, ""))
    .filter((part) => part !== "" && !STOP_WORDS.has(part))
    .map(stemmer);
}

/** Where a word ends depends on its neighbours, so pairs of characters are terms too. */
function unspacedTerms(run: string): string[] {
  segmenter ??= new Intl.Segmenter("und", { granularity: "word" });
  const words = Array.from(segmenter.segment(run), ({ segment }) => segment);
  const pairs = (run.match(PAIRED) ?? []).flatMap(([...characters]) =>
    characters.slice(1).map((second, index) => characters[index] + second),
  );
  return [...new Set([...words.filter((word) => !JAPANESE_PARTICLE.test(word)), ...pairs])];
}
