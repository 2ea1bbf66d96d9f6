add_library(idle_plugin MODULE idle_plugin.cc)
target_link_libraries(idle_plugin PRIVATE litegpu_core)
target_link_options(idle_plugin PRIVATE ${litegpu_exports})
