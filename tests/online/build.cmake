# learner_test.cpp counts the calls of these allocators.
target_link_options(online_tests PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=_Znwm)
