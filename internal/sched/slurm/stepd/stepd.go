// Package stepd knows Slurm's daemon for one step on one node, which starts that step's processes and signals them.
package stepd

// Name is that of its process.
const Name = "slurmstepd"
