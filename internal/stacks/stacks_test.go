package stacks

import "testing"

func TestFold(t *testing.T) {
	for trace, want := range map[string]string{
		"TID 7:\n#0  0x00007f01 opal_progress\n#1  0x00007f02\n#2  0x00007f03 PMPI_Barrier\n#3  0x00005501 main\n#4  0x00007f04 __libc_start_main@@GLIBC_2.34\n": "MPI_Barrier ← main",
		"#0  0x00007f01 in __GI___libc_read (fd=...) at read.c:26\n#1  0x00005501 in ?? ()\n#2  load_mesh () at a.c:3\n#3  0x00005502 in main ()\n":              "read ← load_mesh ← main",
		"No stack.\n": "",
	} {
		if got := Fold(trace); got != want {
			t.Errorf("Fold(%q) = %q, want %q", trace, got, want)
		}
	}
}
