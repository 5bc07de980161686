// The address says all that is shown: `#NAME` is a model, no name is the overview, and `?…` has the rest.
"use strict";

const ADDRESS_FIELDS = /\?((?:&?(?:episode|from|to|state|order|contains|limit)=[^&]*)+)$/;

function currentAddress() {
  const [name, fields] = location.hash.slice(1).split(ADDRESS_FIELDS);
  // Unlike decodeURIComponent, this takes a stray % as it is.
  const decoded = new URLSearchParams(`name=${name.replace(/[&+]/g, encodeURIComponent)}`).get("name");
  return { ...Object.fromEntries(new URLSearchParams(fields)), name: decoded };
}

/** Empty fields are left out. */
function hrefOf({ name = "", ...fields }) {
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => (value ?? "") !== ""));
  return `#${encodeURIComponent(name)}${query.size ? `?${query}` : ""}`;
}

const hrefWith = (changes) => hrefOf({ ...currentAddress(), ...changes });
const goTo = (changes) => location.assign(hrefWith(changes));

/** For a step that Back should pass over, such as one letter of a search. */
const amendAddress = (changes) => location.replace(hrefWith(changes));
