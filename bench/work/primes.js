/** Counts the primes below a limit by trial division: all CPU, and no memory. */
export default function primes({ n, below }) {
  let count = 0;
  for (let candidate = 2; candidate < below; candidate++) {
    let divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor !== 0) divisor++;
    if (divisor * divisor > candidate) count++;
  }
  return { n, count };
}
