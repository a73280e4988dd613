// Package datafile reads any Iceberg data or delete file as Arrow batches in the table's types.
//
// A file's manifest entry and a projection of any version of the schema go in.
// Each field is taken from the first of: the file's column with that field ID,
// the identity partition value, the column that the name mapping gives that ID,
// the field's initial default, null. Narrower types are widened.
//
// What comes out is the same on every store and in every run:
//
//   - exactly the selected rows, in position order;
//   - arrays at offset 0, whose null slots are zero or empty, and null in every field of a null struct;
//   - variants in the canonical encoding of package variant, however they were shredded.
//
// A file that is damaged, encrypted or past a limit gives an error that names it, never a panic.
// The formats are read by the subpackages, behind the contract in package stored.
package datafile
