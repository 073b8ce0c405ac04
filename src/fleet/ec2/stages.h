/* The stages of which provider.c makes its calls. */
#pragma once

#include "fleet/ec2/job.h"

/* configs.c fills `configs`, and gives an image to those that have none. */
Stage ec2_read_templates, ec2_choose_image;

/* survey.c */
Stage ec2_survey_zones, ec2_survey_types, ec2_survey_prices;

/* subnets.c sets the notes "vpc", "groups" (all of the region's) and, for each node, "subnets". */
Stage ec2_list_groups, ec2_choose_subnets;

/* group.c */
Stage ec2_check_groups, ec2_make_group, ec2_open_group, ec2_remove_groups;
/* The ids of the security groups that a config names, also in its network interfaces. */
json_t *ec2_group_ids(const json_t *config);

/* role.c */
Stage ec2_find_worker_roles, ec2_make_role, ec2_remove_profile, ec2_remove_role;
/* Of the head's role and its instance profile. The caller frees it. */
char *ec2_role_name(const Cluster *cluster);

/* machines.c. `ec2_launch` takes the note "request", or else "trouble" and "verdict". */
Stage ec2_list, ec2_check_none_remain, ec2_launch;
/* The first lets only the cluster's own machine pass to the others. */
Stage ec2_look_up, ec2_terminate, ec2_stop, ec2_start, ec2_read_console;

/* request.c */
#define TYPE_TAG "besom-type" /* which the head lacks */
#define ROLE_TAG "besom-role"
#define ORDER_TAG "besom-order"
/* For RunInstances. ERROR_CAPACITY means that another zone may do. */
json_t *ec2_launch_request(const Ec2 *ec2, const Order *order, GError **error);
