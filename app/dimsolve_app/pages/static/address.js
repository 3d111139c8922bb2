// A view's work lives in the address's fragment, which browsers send to no server. So reload, Back and links all work.
// What has been typed since the last check is a draft, kept in the tab's storage under the address it was typed at.

const DRAFT_KEY = "dimsolve-draft";
const LONGEST = 500_000; // browsers refuse an address of a megabyte or two

/** The fields of the present address. The first one names the view: `#context=ID&claim=...`. */
export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const addressOf = (work) => `#${new URLSearchParams(work)}`;
export const fitsInAddress = (work) => addressOf(work).length <= LONGEST;

/** Make `work` a step in the browser's history. If it is too long for that, it stays a draft. */
export function keepInAddress(work, { replace = false } = {}) {
  const address = fitsInAddress(work) ? addressOf(work) : `#${Object.keys(work)[0]}`;
  if (draftHere()) sessionStorage.removeItem(DRAFT_KEY);
  if (address !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", address);
  if (!fitsInAddress(work)) keepDraft(work);
}

export function keepDraft(work) {
  sessionStorage.setItem(DRAFT_KEY, JSON.stringify({ address: location.hash, work }));
}

export function draftHere() {
  const draft = JSON.parse(sessionStorage.getItem(DRAFT_KEY));
  return draft?.address === location.hash ? draft.work : null;
}
