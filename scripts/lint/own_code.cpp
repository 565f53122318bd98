// A clang-tidy plugin that keeps the checks from walking system headers. Their findings there are
// thrown away, yet take most of the time. Where we partially specialize a system template, the
// checks see the specialization but not its instances, which hang from the primary template.

#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>

#include <vector>

namespace {

namespace matchers = clang::ast_matchers;

/// Reports nothing. The walk matches the translation unit and then copies the scope, so the scope
/// is narrow for that moment alone: a check that follows a call into a system header, and the
/// static analyzer, still see all of it.
class own_code_check final : public clang::tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(matchers::MatchFinder* finder) override {
    finder->addMatcher(matchers::decl().bind("any"), this);
  }

  void check(const matchers::MatchFinder::MatchResult& result) override {
    clang::ASTContext& context = *result.Context;
    if (const auto* const unit = result.Nodes.getNodeAs<clang::TranslationUnitDecl>("any")) {
      std::vector<clang::Decl*> own;
      for (clang::Decl* const declaration : unit->decls()) {
        if (!result.SourceManager->isInSystemHeader(declaration->getLocation())) {
          own.push_back(declaration);
        }
      }
      context.setTraversalScope(own);
      narrow_ = true;
    } else if (narrow_) {
      context.setTraversalScope({context.getTranslationUnitDecl()});
      narrow_ = false;
    }
  }

 private:
  bool narrow_ = false;
};

class own_code_module final : public clang::tidy::ClangTidyModule {
 public:
  void addCheckFactories(clang::tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<own_code_check>("sharded-own-code");
  }
};

// NOLINTNEXTLINE(cert-err58-cpp): a static object is how a plugin makes itself known.
const clang::tidy::ClangTidyModuleRegistry::Add<own_code_module> registered("sharded", "");

}  // namespace
