// The address holds what the viewer has chosen, so that it outlives a reload and can be shared.
export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(2)));

export const linkTo = (place) => `#/${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

export const linkToStep = (table, step) => linkTo({ table, step: step.kind, from: step.from_snapshot_id, to: step.snapshot_id });

export const stepAt = (place) => place.to && { kind: place.step ?? "commit", from_snapshot_id: place.from, snapshot_id: place.to };
