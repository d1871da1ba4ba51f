package container

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tutti/internal/job"
)

// takesValue tells the flags of Apptainer's exec and run whose value may be the next word.
func takesValue(flag string) bool {
	return slices.Contains(strings.Fields(`
		--add-caps --app --apply-cgroups --authfile --bind --blkio-weight --blkio-weight-device --cdi-dirs --cpu-shares --cpus
		--cpuset-cpus --cpuset-mems --cwd --device --dns --docker-host --drop-caps --env --env-file --fusemount --home
		--hostname --memory --memory-reservation --memory-swap --mount --netns-path --network --network-args --no-mount
		--overlay --pem-path --pids-limit --pwd --runscript-timeout --scratch --security --tmpdir --workdir
		-B -H -o -S -W`), flag)
}

// flagsOf returns the flags from some word on, with joined letters apart, and where the image is.
func flagsOf(argv []string, from int) (flags []string, image int) {
	for image = from; image < len(argv) && strings.HasPrefix(argv[image], "-"); image++ {
		word := argv[image]
		if strings.HasPrefix(word, "--") {
			flags = append(flags, strings.TrimSuffix(word, "=true"))
		}
		for i := 1; i < len(word) && word[1] != '-'; i++ {
			flags = append(flags, "-"+word[i:i+1])
			if takesValue(flags[len(flags)-1]) && i+1 < len(word) { // the rest is its value
				flags = append(flags, word[i+1:]+"=")
				break
			}
		}
		if len(flags) > 0 && takesValue(flags[len(flags)-1]) {
			image++
		}
	}
	return flags, image
}

func ofApptainer(name string, argv []string, env job.Env) Use {
	action := slices.IndexFunc(argv, func(word string) bool { return word == "exec" || word == "run" })
	if action < 0 {
		return Use{}
	}
	flags, image := flagsOf(argv, action+1)
	variable := func(flag string) string {
		suffix := "_" + strings.ToUpper(strings.TrimPrefix(flag, "--"))
		return strings.ToLower(cmp.Or(env.Get("APPTAINER"+suffix), env.Get("SINGULARITY"+suffix)))
	}
	given := func(wanted ...string) bool {
		return slices.ContainsFunc(wanted, func(flag string) bool {
			return slices.Contains(flags, flag) || slices.Contains([]string{"1", "true"}, variable(flag))
		})
	}

	u := Use{
		prefixes: prefixesOf(name),
		clean:    given("--cleanenv", "-e", "--containall", "-C", "--compat"),
		confined: given("--contain", "-c", "--containall", "-C", "--compat"),
	}
	if image >= len(argv) || strings.HasPrefix(argv[image], "instance://") { // which all ranks share already
		u.confined = false
		return u
	}

	u.apart = true
	u.ownNetwork = given("--net", "-n", "--network", "--netns-path")
	u.sharens = given("--sharens")
	return u
}

// AsksToShare reports whether the user has asked for Apptainer's --sharens, with which the children of one parent join
// the container of the first. tutti never adds it: signals then kill the ranks before their handlers run.
func (u Use) AsksToShare() bool { return u.sharens }

// LockOf is the file that exists while a parent's children share a container. Before Apptainer 1.3 none ever does.
func LockOf(parent int) string { return fmt.Sprintf("/dev/shm/sharens_instance_%d", parent) }
