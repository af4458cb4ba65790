// Package layout holds the tests of the module's shape: which package may import which, and what each exports.
package layout
