// Guessing which name a typing slip was meant to be.

/** The fewest letters to add, drop, change or swap with their neighbour. */
function editDistance(a, b) {
  let [older, last] = [[], Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i += 1) {
    const next = [i];
    for (let j = 1; j <= b.length; j += 1) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const changed = last[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1);
      next[j] = Math.min(last[j] + 1, next[j - 1] + 1, changed, swapped ? older[j - 2] + 1 : Infinity);
    }
    [older, last] = [last, next];
  }
  return last[b.length];
}

/** The name that differs from `typed` in at most a third of its letters, case aside, or null. */
export function likeliestMeant(typed, names) {
  let [best, allowed] = [null, Math.floor(typed.length / 3)];
  for (const name of names) {
    if (Math.abs(name.length - typed.length) > allowed) continue;
    const distance = editDistance(typed.toLowerCase(), name.toLowerCase());
    if (distance <= allowed) [best, allowed] = [name, distance - 1];
  }
  return best;
}
