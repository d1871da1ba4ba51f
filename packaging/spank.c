// A Slurm plug-in that puts tutti before the tasks of srun. Its line in plugstack.conf is
//
//     optional /path/to/tutti.so /path/to/tutti on|off [flags of tutti's]
//
// A tutti beside srun makes all decisions. It answers with a ticket, and each task that has one begins as tutti.
#define _GNU_SOURCE
#include <netdb.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(tutti, 1)

#define TICKET "SLURM_TUTTI_TICKET"
enum { UNSAID, ASKED, REFUSED };
static int choice = UNSAID, to_tutti = -1;

static int choose(int value, const char *argument, int remote) {
	choice = value;
	return 0;
}

int slurm_spank_init(spank_t spank, int ac, char **av) {
	static struct spank_option with = {"tutti", NULL, "Run the tasks under tutti, for MPI's locality.", 0, ASKED, choose};
	static struct spank_option without = {"no-tutti", NULL, "Run the tasks without tutti.", 0, REFUSED, choose};
	return ac < 1 || spank_option_register(spank, &with) || spank_option_register(spank, &without) ? -1 : 0;
}

// Starts tutti while srun has yet to ask for its step, so that srun does not wait for that start.
int slurm_spank_init_post_opt(spank_t spank, int ac, char **av) {
	int ends[2], is_off = choice == REFUSED || (choice == UNSAID && ac > 1 && !strcmp(av[1], "off"));
	if (spank_context() != S_CTX_LOCAL || is_off || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return 0;

	char *words[3 + ac + 1];
	memcpy(words, (char *[]){av[0], "--internal-spank", choice == ASKED ? "asked" : "unasked"}, 3 * sizeof *words);
	memcpy(words + 3, av, ac * sizeof *words);
	words[3 + ac] = NULL;

	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
	if (posix_spawn(NULL, av[0], &files, NULL, words, environ) && choice == ASKED)
		slurm_info("tutti: running without tutti, since %s is missing here", av[0]);
	close(ends[1]);
	to_tutti = ends[0];
	return 0;
}

// Tells tutti the numbers of nodes and of words, and the program's words. srun's exit then closes the socket.
int slurm_spank_local_user_init(spank_t spank, int ac, char **av) {
	char **program, ticket[1024] = "";
	int counts[2] = {0};
	spank_get_item(spank, S_JOB_NNODES, &counts[0]);
	spank_get_item(spank, S_JOB_ARGV, &counts[1], &program);

	send(to_tutti, counts, sizeof counts, MSG_NOSIGNAL);
	for (int i = 0; i < counts[1]; i++)
		send(to_tutti, program[i], strlen(program[i]) + 1, MSG_NOSIGNAL);
	int has_ticket = TEMP_FAILURE_RETRY(read(to_tutti, ticket, sizeof ticket - 1)) > 0;
	return has_ticket ? setenv(TICKET, ticket, 1) : unsetenv(TICKET);
}

// Runs in each task, as the user. A node that lacks tutti says so, or the others would wait for it.
int slurm_spank_task_init(spank_t spank, int ac, char **av) {
	char ticket[1024], port[8] = "", token[64] = "", origin[64] = "", node[128] = "";
	if (spank_getenv(spank, TICKET, ticket, sizeof ticket))
		return 0;
	if (!access(av[0], X_OK)) {
		spank_prepend_task_argv(spank, 1, (const char *[]){"--"});
		spank_prepend_task_argv(spank, ac, (const char **)av);
		return spank_prepend_task_argv(spank, 3, (const char *[]){av[0], "--internal-spank", "task"});
	}

	struct addrinfo *to, numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
	sscanf(ticket, "%7s %63s", port, token);
	spank_getenv(spank, "SLURM_LAUNCH_NODE_IPADDR", origin, sizeof origin);
	spank_getenv(spank, "SLURMD_NODENAME", node, sizeof node);
	int length = snprintf(ticket, sizeof ticket, "%s %s", token, node);
	if (!getaddrinfo(origin, port, &numeric, &to))
		sendto(socket(to->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), ticket, length, 0, to->ai_addr, to->ai_addrlen);
	return spank_unsetenv(spank, TICKET);
}
