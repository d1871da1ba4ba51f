package container

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// takesValue tells the flags of Apptainer's exec and run whose value may be the next word.
func takesValue(flag string) bool {
	return slices.Contains(strings.Fields(`
		--add-caps --app --apply-cgroups --authfile --bind --blkio-weight --blkio-weight-device --cdi-dirs --containlibs
		--cpu-shares --cpus --cpuset-cpus --cpuset-mems --cwd --device --dmtcp-launch --dmtcp-restart --dns
		--docker-host --drop-caps --env --env-file --fusemount --home --hostname --memory --memory-reservation
		--memory-swap --mount --netns-path --network --network-args --no-env --no-mount --overlay --pem-path
		--pids-limit --pwd --runscript-timeout --scratch --security --tmpdir --workdir -B -H -o -S -W`), flag)
}

// flagsOf returns the flags from some word on, with joined letters apart, and where the image is.
func flagsOf(argv []string, from int, takesValue func(flag string) bool) (flags []string, image int) {
	for image = from; image < len(argv) && strings.HasPrefix(argv[image], "-"); image++ {
		word := argv[image]
		if word == "--" {
			return flags, image + 1
		}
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
	flags, image := flagsOf(argv, action+1, takesValue)
	given := func(wanted ...string) bool {
		return slices.ContainsFunc(wanted, func(flag string) bool {
			variable := strings.ToUpper(strings.ReplaceAll(strings.TrimPrefix(flag, "--"), "-", "_"))
			return slices.Contains(flags, flag) || isOn(env, variable)
		})
	}

	// Singularity CE's --oci implies --compat, unless that is turned off.
	compatible := given("--compat") || given("--oci") && !given("--no-compat")
	u := Use{
		prefixes: prefixesOf(name),
		clean:    compatible || given("--cleanenv", "-e", "--containall", "-C"),
		confined: compatible || given("--contain", "-c", "--containall", "-C"),
		literal:  compatible || given("--no-eval"),
	}
	if image >= len(argv) || strings.HasPrefix(argv[image], "instance://") { // which all ranks share already
		u.confined = false
		return u
	}

	u.apart = true
	u.ownPIDs = compatible || given("--pid", "-p", "--containall", "-C")
	u.ownNetwork = given("--net", "-n", "--network", "--netns-path")
	u.sharens = given("--sharens")
	return u
}

// isOn reads one of the runtime's switches from its variable.
func isOn(env job.Env, suffix string) bool {
	on, _ := strconv.ParseBool(cmp.Or(env.Get("APPTAINER_"+suffix), env.Get("SINGULARITY_"+suffix)))
	return on
}

// AsksToShare reports whether the user has asked for Apptainer's --sharens, with which the children of one parent join
// the container of the first. tutti never adds it: signals then kill the ranks before their handlers run.
func (u Use) AsksToShare() bool { return u.sharens }

// LockOf is the file that exists while a parent's children share a container. Before Apptainer 1.3 none ever does.
func LockOf(parent int) string { return fmt.Sprintf("/dev/shm/sharens_instance_%d", parent) }

// Ranks talk through sharedMemory. Apptainer replaces its own only from a path that does not begin with /dev.
const (
	sharedMemory      = "/dev/shm"
	sharedMemoryAlias = "/proc/self/root" + sharedMemory
)

func isInSharedMemory(path string) bool { return strings.HasPrefix(path, sharedMemory+"/") }

// binds gives Apptainer the folders that its flags would hide, after the user's own.
func (u Use) binds(sharing Sharing, dir string, user job.Env) (env job.Env) {
	var folders []string
	isHidden := u.confined || !strings.HasPrefix(dir, "/tmp/")
	if isHidden && !isInSharedMemory(dir) && !strings.ContainsAny(dir, ",:") {
		folders = append(folders, dir)
	}

	// With all of the host's /dev, a rank whose stdout is a terminal would write to the host's console.
	if u.confined && (sharing == Apart || isInSharedMemory(dir)) {
		folders = append(folders, sharedMemoryAlias+":"+sharedMemory)
	}
	if len(folders) == 0 {
		return nil
	}

	users := cmp.Or(user.Get("APPTAINER_BIND"), user.Get("SINGULARITY_BIND"))
	if users != "" {
		folders = slices.Insert(folders, 0, users)
	}
	for _, prefix := range u.prefixes {
		env = append(env, prefix+"_BIND="+strings.Join(folders, ","))
	}
	return env
}
